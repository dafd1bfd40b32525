"""Small supervised models that do not depend on graphs."""
