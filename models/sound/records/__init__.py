"""Records as loggers and analysers save them: tables, MAT, UFF and TDMS."""
