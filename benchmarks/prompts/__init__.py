"""An evaluation of the prompts, on invented, model-labelled cases. See benchmarks/README.md."""
