// An `Exit` crosses the wire as one word.
import { Cause, Exit } from "effect"
import type { Closing } from "./data.ts"

export type AnyExit = Exit.Exit<unknown, unknown>

export const closingOf = (exit: AnyExit): Closing =>
  Exit.isSuccess(exit) ? "success" : Cause.hasInterruptsOnly(exit.cause) ? "interruption" : "failure"

export const exitOf = (closing: Closing): AnyExit =>
  closing === "success" ? Exit.void : closing === "failure" ? Exit.fail("Its owner failed.") : Exit.interrupt()
