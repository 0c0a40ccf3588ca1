"""AutoML for medical diagnosis studies."""

__version__ = "0.1.0"
