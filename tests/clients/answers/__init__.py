"""What `test_answers.py` needs to compare logmill's answers with PostgreSQL's.

`tables` fills both servers alike. `script` reads the queries in `probes.sql` and `cases/`, and `generator` makes random
ones from `grammar`. `judge` asks both servers, and says where they differ.
"""
