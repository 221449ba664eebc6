import { expect, it } from "vitest"
import { statusForSignal, parseSignal, signalName } from "../../../packages/custody/src/model/signals.ts"

it("a signal is read as kill reads it", () => {
  expect(["SIGTERM", "term", " SigTerm ", "15"].map(parseSignal)).toEqual(Array(4).fill("SIGTERM"))
  expect(["", "0", "NOPE", "SIG", "99"].map(parseSignal)).toEqual(Array(5).fill(undefined))
})

it("every signal, real-time ones too, gives 128 and its number as an exit status", () => {
  const numbers = Array.from({ length: 64 }, (_, index) => index + 1)
  expect(numbers.map((number) => statusForSignal(signalName(number)) - 128)).toEqual(numbers)
})
