"""The admission server: reviews in, patches out."""
