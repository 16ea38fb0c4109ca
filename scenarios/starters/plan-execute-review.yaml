# A team that plans, executes and reviews, against one agent alone. Which is better, and at what cost?
#
#   troupe plan FILE    what it would run        troupe run FILE    run it        troupe report    see the results
name: plan-execute-review
agents:
  # This model runs inside troupe, with no key, and is too small for real work.
  # Try openai/gpt-5-mini, anthropic/claude-haiku-4-5 or ollama/llama3.2.
  planner: {model: &model local/HuggingFaceTB/SmolLM2-135M-Instruct, sparks: [planning], max_output_tokens: 100}
  solver: {model: *model, instructions: Answer in one short sentence., max_output_tokens: 100}
  reviewer: {model: *model, sparks: [reviewer], max_output_tokens: 100}
# Each step gets the task and the output of the step above. A review can send the work back.
flow: {plan: planner, execute: solver, review: reviewer}
# Or read them from a file: {file: tasks.csv, input: "{{ task.question }}"}
tasks:
  - {input: What is the capital of France?, answer: Paris}
  - {input: Which planet is the largest?, answer: Jupiter}
variants:
  team: # Each value is laid over the scenario.
    full: {}
    solo: {flow: {execute: solver}}
limits: {max_cost: 1} # Dollars, for the whole run.
graders:
  correct: {contains: "{{ task.answer }}"}
