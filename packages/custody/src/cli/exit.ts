// How a command of the CLI sets its exit status and reports errors.
import { Console, Effect } from "../effect.ts"

export const exitWith = (code: number): Effect.Effect<void> => Effect.sync(() => void (process.exitCode = code))

export const warn = (message: string): Effect.Effect<void> => Console.error(`custody: ${message}`)

export const complain = (message: string, code: number): Effect.Effect<void> =>
  Effect.andThen(warn(message), exitWith(code))
