# Does a planning spark help a tiny team? The model runs inside troupe, so this needs no key, server or GPU.
name: quickstart
agents:
  planner:
    model: &model local/HuggingFaceTB/SmolLM2-135M-Instruct
    instructions: Say in one sentence how to find the answer.
    max_output_tokens: 80
  solver: {model: *model, instructions: Answer the question in one short sentence., max_output_tokens: 80}
  reviewer: {model: *model, instructions: Check the answer., max_output_tokens: 40}
flow:
  plan: planner
  execute: solver
  review: {agent: reviewer, max_rounds: 2}
tasks:
  - {input: What is the capital of France?, answer: Paris}
  - {input: Which planet is the largest in the solar system?, answer: Jupiter}
  - {input: Who wrote Romeo and Juliet?, answer: Shakespeare}
  - {input: What is 7 times 8?, answer: 56}
variants:
  planner.sparks: [[], [planning]]
graders:
  correct: {contains: "{{ task.answer }}"}
