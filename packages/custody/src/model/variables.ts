// Variables of an environment that is a plain record. On Windows, `Path` and `PATH` are one variable, which
// even `process.env` does not know in a worker thread.

type Variables = Readonly<Record<string, string | undefined>>

const spellingsOf = (env: Variables, name: string): ReadonlyArray<string> =>
  process.platform === "win32" ? Object.keys(env).filter((key) => key.toUpperCase() === name.toUpperCase()) : [name]

export const getVariable = (env: Variables, name: string): string | undefined => env[spellingsOf(env, name)[0] ?? name]

/** Sets a variable, or with `undefined` removes it. */
export const setVariable = (env: Record<string, string>, name: string, value: string | undefined): void => {
  for (const key of spellingsOf(env, name)) if (value === undefined || key !== name) delete env[key]
  if (value !== undefined) env[name] = value
}
