"""What the model is told, apart from the conversation."""
