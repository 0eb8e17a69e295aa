"""What happens to mail later: waiting, snooze, ageing, stages, reminders and the digest."""
