"""Objects in a bucket of S3, or of a store like it, through boto3, which is imported on first use."""

from wheelyard.index.s3.adapter import S3Adapter
from wheelyard.index.s3.bucket import is_s3, split_url

__all__ = ["S3Adapter", "is_s3", "split_url"]
