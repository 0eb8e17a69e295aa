"""An evaluation of the prompts, on invented, model-labelled cases. See docs/accuracy.md."""
