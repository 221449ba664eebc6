// How much can be masked for one job. The index of a secret takes some twenty times its size.
const MiB = 1024 * 1024

const secretLimits = { each: MiB, together: 4 * MiB, count: 10_000 } as const

/** What is wrong with this many secrets, of which the largest and the total have these sizes in bytes. */
export const excessIn = (count: number, largest: number, total: number): string | undefined => {
  if (largest > secretLimits.each) return `a secret may have at most ${secretLimits.each / MiB} MiB`
  if (count > secretLimits.count) return `a job may have at most ${secretLimits.count} secrets`
  if (total > secretLimits.together)
    return `a job's secrets may have at most ${secretLimits.together / MiB} MiB together`
  return undefined
}

/** What is wrong with these secrets, if they are over a limit. It never repeats one. */
export const excessOf = (secrets: ReadonlyArray<string>): string | undefined => {
  const sizes = secrets.map((secret) => Buffer.byteLength(secret))
  return excessIn(
    sizes.length,
    sizes.reduce((most, size) => Math.max(most, size), 0),
    sizes.reduce((sum, size) => sum + size, 0),
  )
}
