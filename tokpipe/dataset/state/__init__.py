"""What encode runs keep in a dataset's hidden folder, so that the next run can resume, repair and tidy up."""
