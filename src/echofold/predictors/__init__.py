"""What training leaves behind: rules on plain arrays that can forecast and be saved."""
