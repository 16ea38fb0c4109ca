//! The scenario language: schema, matrix, flow graph, graders and statistics.
