# A scenario under test: scripted models take it through a tool call and a revision, at no cost.
name: scripted
providers:
  fake:
    api: scripted
    script:
      solver:
        - {tool: search, args: {pattern: "{{ task.city }}"}}
        - I found it.
        - "It is in {{ task.country }}."
      reviewer:
        - "Name the country.\nVERDICT: revise"
        - "VERDICT: approve"
agents:
  solver: {model: fake/solver, tools: [search]}
  reviewer: {model: fake/reviewer, sparks: [reviewer]}
workspace: {copy: atlas}
flow:
  execute: {agent: solver, prompt: "Where is {{ task.city }}?"}
  review: {agent: reviewer, prompt: "Does this say where {{ task.city }} is?\n\n{{ steps.execute }}"}
tasks:
  - {city: Lyon, country: France}
  - {city: Porto, country: Portugal}
graders:
  named: {contains: "{{ task.country }}"}
require: {named: 1}
