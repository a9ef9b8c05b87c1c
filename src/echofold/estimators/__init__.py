"""From one signal to another: regression, classification, and reservoir states."""
