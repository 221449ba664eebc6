import type { Launch } from "./host.ts"

/**
 * Sorts the variables that a host means a command to have. What is merely inherited is passed as such, so that
 * `unattended` replaces the user's pager, but not one that a session or a hook has set.
 */
export const environmentOf = (
  variables: ReadonlyArray<readonly [name: string, value: string | undefined]>,
): Pick<Launch, "env" | "inheritEnv"> => {
  const given = variables.filter((variable): variable is [string, string] => variable[1] !== undefined)
  const isInherited = ([name, value]: readonly [string, string]): boolean => process.env[name] === value
  return {
    inheritEnv: given.filter(isInherited).map(([name]) => name),
    env: Object.fromEntries(given.filter((variable) => !isInherited(variable))),
  }
}
