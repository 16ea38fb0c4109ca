# Does each spark help? This needs no key. For a real answer, use `--set agents.solver.model=…` and your own tasks.
agents:
  solver: {model: local/HuggingFaceTB/SmolLM2-135M-Instruct, max_output_tokens: 96, temperature: 0}
tasks:
  - {input: What is 7 plus 8?, answer: 15}
  - {input: What is 9 times 6?, answer: 54}
  - {input: What is half of 46?, answer: 23}
  - {input: Ann has 12 pears and eats 5. How many are left?, answer: 7}
  - {input: A box holds 4 cups. How many cups are in 3 boxes?, answer: 12}
  - {input: How many days are in 2 weeks?, answer: 14}
  - {input: What is 100 minus 35?, answer: 65}
  - {input: 20 sweets are shared by 5 children. How many does each get?, answer: 4}
variants:
  sparks: [[], [working], [working, last-line]]
graders:
  correct: {number: "{{ task.answer }}"}
