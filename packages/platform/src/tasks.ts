// The core's tasks and failures as Effect 3's.
import { BadArgument, type PlatformError, SystemError } from "@effect/platform/Error"
import * as Effect from "effect/Effect"
import type { Reason, Task } from "../../custody/src/spawner/bridge.ts"

const toError = (reason: Reason): PlatformError => {
  const { description, cause } = reason
  const module = reason.module === "FileSystem" ? "FileSystem" : "Command"
  const method = reason.method === "fromWritable(stdin)" ? "toWritable" : reason.method
  if (reason._tag === "BadArgument") return new BadArgument({ module, method, description })
  const { _tag, pathOrDescriptor, syscall } = reason
  const known = _tag === "DirectoryNotEmpty" ? "Unknown" : _tag
  return new SystemError({ reason: known, module, method, description, pathOrDescriptor, syscall, cause })
}

/** Interrupting the effect interrupts the task. */
export const run = <A>(task: Task<A>): Effect.Effect<A, PlatformError> =>
  Effect.flatMap(
    Effect.promise((signal) => task(signal)),
    (outcome) => ("value" in outcome ? Effect.succeed(outcome.value) : Effect.fail(toError(outcome.reason))),
  )

/** For a task that cannot fail. */
export const finalizer = (task: Task<void>): Effect.Effect<void> => Effect.orDie(run(task))
