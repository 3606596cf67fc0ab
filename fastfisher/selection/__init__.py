"""Feature selection: by contributions, stepwise, and exactly."""
