import { join } from 'node:path';
import { run } from '#embedded/run';

/** A new authority, and a server's certificate from it for `names`, such as `IP:127.0.0.1`. */
export async function makeCertificates(dir: string, ...names: string[]) {
  const [ca, caKey, cert, key] = ['ca.pem', 'ca-key.pem', 'cert.pem', 'key.pem'].map((file) =>
    join(dir, file),
  ) as [string, string, string, string];
  const request = (...args: string[]) =>
    run(['openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2', ...args]);
  await request('-subj', '/CN=Drover test authority', '-keyout', caKey, '-out', ca);
  const signed = ['-CA', ca, '-CAkey', caKey, '-addext', 'basicConstraints=CA:FALSE'];
  const named = ['-subj', '/CN=Drover test server', '-addext', `subjectAltName=${names.join(',')}`];
  await request(...signed, ...named, '-keyout', key, '-out', cert);
  return { ca, cert, key };
}
