import { expect, it } from "@effect/vitest"
import * as effect from "effect"

it("the project for Effect 4.0.6 really runs on it", ({ task }) => {
  // The Supervisor module came after 4.0.
  expect("Supervisor" in effect).toBe(task.file.projectName !== "effect-4.0.6")
})
