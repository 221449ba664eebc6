import { expect, it } from "vitest"
import { signalName, statusForSignal } from "../../../packages/custody/src/model/signals.ts"

it("every signal, real-time or unnamed, has the status that a shell would report", () => {
  const numbers = Array.from({ length: 64 }, (_, index) => index + 1)
  expect(numbers.map(signalName).map(statusForSignal)).toEqual(numbers.map((number) => 128 + number))
})
