"""The type rules of OpenVINO's ops."""
