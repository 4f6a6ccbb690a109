"""Headers and settings for a Python that conda-forge lacks, made from the nearest ones that it has."""
