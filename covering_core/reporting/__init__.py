"""Pictures, drawn with matplotlib, which is the extra ``plot``."""
