"""Training on lanes that come, step and go at their own pace."""
