"""System identification: state-space models, trained on their simulation error."""
