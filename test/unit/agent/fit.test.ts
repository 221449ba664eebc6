import { expect, it } from "vitest"
import { fit } from "../../../packages/custody/src/agent/Reply.ts"

it.each([0, 2, 4, 6])("a long reply is cut between characters, and counts what it cuts (%i)", (more) => {
  const whole = "😀".repeat(2000)
  const { output } = fit({ output: whole }, 1000 + more)
  const [head, cut, tail] = output.split(/\n\[\.\.\. (\d+) bytes cut.*\n/)
  expect(head + "😀".repeat(Number(cut) / 4) + tail).toBe(whole)
})
