"""Where torch calls the probe. The hooks keep the model up to date, and call the observers."""
