"""Choose a penalty's strength from held-out rows."""
