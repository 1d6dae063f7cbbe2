"""Model frames: the user's data bound to an encoder, ready to be read as problems."""
