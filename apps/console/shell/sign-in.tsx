import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { DroverError } from '#api/error';
import { CALLER_KEY, queryClient } from '#console/api/cache.ts';
import { signIn } from '#console/api/caller.ts';
import logo from '#console/logo.svg';
import { Button, ErrorNotice, Field, Input } from '#console/ui/index.ts';

async function enter(token: string): Promise<void> {
  await signIn(token.trim());
  // The new token must not see what was cached for the previous one.
  queryClient.removeQueries({ type: 'inactive' });
  await queryClient.refetchQueries({ queryKey: CALLER_KEY });
  if (queryClient.getQueryData(CALLER_KEY)) return;
  const next = 'Allow cookies for this site. If DROVER_PUBLIC_URL is https, open that address.';
  throw new DroverError('unauthenticated', 'The browser did not keep the cookie.', next);
}

export function SignIn(): ReactNode {
  const [token, setToken] = useState('');
  const attempt = useMutation({ mutationFn: enter, gcTime: 0 });
  return (
    <main className="centred">
      <title>Sign in · Drover</title>
      <form
        className="sign-in card stack"
        onSubmit={(event) => {
          event.preventDefault();
          attempt.mutate(token);
        }}
      >
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to Drover</h1>
        <Field
          label="Token"
          hint={
            <>
              <code>drover token create</code> makes one. For the first, run{' '}
              <code>drover token bootstrap</code> on the server.
            </>
          }
        >
          <Input
            type="password"
            autoComplete="current-password"
            placeholder="drv_…"
            required
            autoFocus
            value={token}
            onChange={({ target }) => setToken(target.value)}
          />
        </Field>
        <ErrorNotice error={attempt.error} />
        <Button type="submit" variant="primary" busy={attempt.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
