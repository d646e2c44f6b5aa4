"""Live audio: `earbone listen`, and what it shares with the WebSocket."""
