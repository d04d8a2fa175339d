"""The app's side of the Host interface, and what it adds to Streamlit's server."""
