"""What a fitted model shows about the dynamics."""
