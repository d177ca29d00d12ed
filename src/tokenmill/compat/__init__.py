"""What imitates another library, so that code written for that library works on tokenmill."""
