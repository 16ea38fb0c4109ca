# Does a debate beat a plain vote, when both make four calls?
name: debate
agents:
  solver:
    # This model runs inside troupe, with no key, and is too small for real work. Try openai/gpt-5-mini.
    model: local/HuggingFaceTB/SmolLM2-135M-Instruct
    instructions: Solve the problem. End with the number alone on a line.
    temperature: 0.8
    seed: 1 # Each copy, task and repeat gets its own seed from this one.
    max_output_tokens: 100
tasks:
  - {input: What is 12 plus 30?, answer: 42}
  - {input: What is 9 times 3?, answer: 27}
variants:
  team:
    vote:
      flow:
        answers: {agent: solver, copies: 4}
        pick: {vote: answers, by: number}
    debate:
      flow:
        answers: {agent: solver, copies: 2, rounds: 2} # In the second round, each sees the other's answer.
        pick: {vote: answers, by: number}
limits: {max_cost: 1}
graders:
  correct: {number: "{{ task.answer }}"}
