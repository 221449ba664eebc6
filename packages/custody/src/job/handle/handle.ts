// The `Job` that callers get. Its members come from the table of operations: each checks its arguments, and calls.
import { Effect, Record, Schema } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import { validator } from "../../model/validate.ts"
import type { JobRef } from "../Backend.ts"
import { type Answer, type AnyAnswer, type Arguments, chain, type Declaration } from "../operations/Declaration.ts"
import { jobOperations } from "../operations/table.ts"
import { bind } from "./bind.ts"
import { warningOfHang } from "./expect.ts"
import { shareSecretsWithReader } from "./sharedSecrets.ts"

type Operations = typeof jobOperations

/** An operation with arguments is a function. One without is the Effect or the Stream itself. */
type Members = {
  readonly [Name in keyof Operations]: Arguments<Operations[Name]> extends []
    ? Answer<Operations[Name]>
    : (...args: Arguments<Operations[Name]>) => Answer<Operations[Name], InvalidOptions>
}

const makers = Record.map(jobOperations, (declaration: Declaration, name) => {
  const validators = (declaration.input ?? []).map(([field, schema]) => validator(field, Schema.toType(schema)))
  return (job: JobRef): unknown => {
    const call = job.call as (name: string, ...args: ReadonlyArray<unknown>) => AnyAnswer
    const member = (...given: ReadonlyArray<unknown>): AnyAnswer => {
      const checked = Effect.forEach(validators, (valid, index) => valid(given[index]))
      const ready = declaration.stream ? Effect.tap(checked, shareSecretsWithReader(job)) : checked
      return chain(declaration, ready, (args) => call(name, ...args))
    }
    return validators.length === 0 ? member() : member
  }
})

export const makeJob = (job: JobRef): Job => {
  const members = Record.map(makers, (make) => make(job)) as Members
  return {
    ...members,
    id: job.id,
    pid: job.pid,
    detach: job.detach("now"),
    detachOnSuccess: job.detach("onSuccess"),
    bind: (resource, options) => bind(job, resource, options?.stopOnRelease ?? false),
    press: (...keys: ReadonlyArray<string | ReadonlyArray<string>>) => members.press(keys.flat()),
    // Which answers are possible follows from the options, which the table of operations cannot say.
    expect: ((options) => warningOfHang(job, options, members.expect(options))) as Job["expect"],
  }
}
