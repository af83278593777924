"""What is measured, and how. asv imports every module here, so imports stay light."""
