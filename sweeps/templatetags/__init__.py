"""The filters and tags that the console's templates use."""
