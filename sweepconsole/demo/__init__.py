"""The demo's fictional shops. The demo only writes records: real sweeps produce every figure."""
