# Which model fixes more bugs in this repository? Each trial works in a private, sandboxed copy of it.
name: coding
agents:
  coder: {sparks: [coding]} # The spark brings tools to read, edit and run commands. The axis below gives the model.
  reviewer: {model: openai/gpt-5-mini, sparks: [reviewer], tools: [read_file, search]}
workspace:
  git: . # Add `ref: "{{ task.commit }}"` to start each task from its own commit.
  setup: [cargo, fetch] # The only command that has the network.
flow:
  execute: coder
  tests: {run: [cargo, test]}
  review: {agent: reviewer, needs: [execute, tests]} # It also gets the diff.
tasks:
  - {id: first-bug, input: Describe the bug here.}
variants:
  coder.model: [openai/gpt-5-mini, anthropic/claude-haiku-4-5]
limits: {max_parallel: 2, max_turns: 60, timeout: 20m, max_cost: 5}
graders:
  # Add `files: "hidden-tests/{{ task.id }}"` for tests that appear only after the team has finished.
  fixed: {run: [cargo, test]}
