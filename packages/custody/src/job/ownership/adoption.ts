// Who owns the processes that a job leaves behind, once they have become a job of their own.
import { Exit } from "../../effect.ts"
import type { Plan } from "../../model/Plan.ts"
import { Entry } from "../Entry.ts"
import type { Runtime } from "../Runtime.ts"
import { Lineage } from "./Lineage.ts"

/**
 * Whether the job is being stopped. A spawner's leftovers live until its caller's scope closes, so if that scope has
 * succeeded, the stop that it asks for does not count. It only says that the leftovers are now to be dealt with.
 */
export const isBeingStopped = ({ plan, requests: { stop }, scope }: Entry): boolean =>
  stop !== undefined &&
  !(plan.raw !== undefined && scope.owner === "nobody" && stop.reason === "interrupted" && Exit.isSuccess(scope.exit))

/**
 * Makes a job for the leftovers of `parent`. It belongs to the parent's callers until one of them succeeds, or to the
 * service if they have gone. There is none if the parent is being stopped or the service cannot take another job.
 */
export const adopt = (runtime: Runtime, parent: Entry, plan: Plan): Entry | undefined => {
  if (isBeingStopped(parent) || runtime.service.lease.isClosing) return undefined
  const adopter = runtime.registry.add(plan, runtime, new Lineage({}), parent)
  if (!(adopter instanceof Entry)) {
    parent.report(`The leftovers could not be adopted. ${adopter.message}`)
    return undefined
  }
  if (parent.scope.owner !== "callers") adopter.scope.apply({ _tag: "HandedOff" })
  for (const lease of parent.scope.leases) adopter.scope.apply({ _tag: "Leased", lease, handsOff: true })
  return adopter
}

/** Adopted leftovers that have ended go to the service, so that they do not pile up in a scope that stays open. */
export const handOffEndedLeftovers = ({ plan, scope }: Entry): void => {
  if (plan.kind === "leftovers" && scope.owner === "callers") scope.apply({ _tag: "HandedOff" })
}

/** The service takes a job that has outlived a stop, so that it still has an owner. */
export const handOffSurvivor = ({ scope }: Entry): void => scope.apply({ _tag: "HandedOff" })
