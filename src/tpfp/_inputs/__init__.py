"""Whatever users pass becomes checked, contiguous arrays here. Each check happens once."""
