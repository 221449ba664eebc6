/** The result, or `undefined` if it throws. For what may fail without harm, above all once a leader exists. */
export const attempt = <A>(action: () => A): A | undefined => {
  try {
    return action()
  } catch {
    return undefined
  }
}
