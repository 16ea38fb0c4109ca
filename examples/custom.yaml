# The provider `shop`, the tool `stock` and the grader `closeness` are those of custom.rs.
providers:
  shop: {api: custom, price: {input: 0, output: 0}}
agents:
  clerk: {model: shop/clerk}
tasks:
  - {id: bolts, input: bolts, count: 40}
  - {id: nuts, input: nuts, count: 7}
variants:
  clerk.tools: [[], [stock]]
graders:
  close: {custom: closeness}
  digits: {run: [grep, -qE, "^[0-9]+$"]}
