import { type ReactNode, useEffect, useState } from 'react';
import { invalidRequest } from '#api/error';
import { MAX_RELEASE_BYTES } from '#api/releases';
import { Field, type Fields, formatBytes, FormDialog, Input } from '#console/ui/index.ts';
import { uploadRelease } from './upload.ts';

const PLATFORMS = ['linux/amd64', 'linux/arm64', 'darwin/arm64', 'darwin/amd64', 'any'];

function checked(file: File | undefined): File {
  if (!file?.size) throw invalidRequest('The file is empty.', "Choose the hub's executable.");
  if (/\.(tar|gz|tgz|zip)$/i.test(file.name)) {
    const next = 'Unpack it and choose the executable, or use `drover release add`.';
    throw invalidRequest(`${file.name} is an archive.`, next);
  }
  if (file.size > MAX_RELEASE_BYTES) {
    const limit = formatBytes(MAX_RELEASE_BYTES);
    throw invalidRequest(`${file.name} is over ${limit}.`, "Choose the hub's executable.");
  }
  return file;
}

export function UploadDialog({ onClose }: { onClose: () => void }): ReactNode {
  const [file, setFile] = useState<File>();
  const [sent, setSent] = useState<number>();
  const [closing] = useState(() => new AbortController());
  useEffect(() => () => closing.abort(), [closing]);
  const upload = async ({ version = '', platform, family }: Fields): Promise<void> => {
    const query = { version: version.trim(), platform: platform?.trim(), family: family?.trim() };
    const chosen = checked(file);
    setSent(0);
    await uploadRelease({
      file: chosen,
      query,
      signal: closing.signal,
      onProgress: setSent,
    }).finally(() => setSent(undefined));
  };
  return (
    <FormDialog
      title="Upload a release"
      submit="Upload"
      done="The release is added."
      onSubmit={upload}
      onClose={onClose}
    >
      <Field label="Executable" hint="The hub's one file. Adding it changes no host.">
        <Input type="file" required onChange={({ target }) => setFile(target.files?.[0])} />
      </Field>
      <Field label="Version" hint="Your label. Each platform's file shares it.">
        <Input name="version" required placeholder="1.5.0" />
      </Field>
      <div className="columns">
        <Field label="Platform">
          <Input name="platform" list="platforms" defaultValue={PLATFORMS[0]} required />
        </Field>
        <Field label="Family">
          <Input name="family" defaultValue="evener" required />
        </Field>
      </div>
      <datalist id="platforms">
        {PLATFORMS.map((platform) => (
          <option key={platform} value={platform} />
        ))}
      </datalist>
      {file && sent !== undefined && (
        <div>
          <progress aria-label="Upload" value={sent} max={file.size} />
          <small>
            {sent < file.size ? `${formatBytes(sent)} of ${formatBytes(file.size)}` : 'Storing it…'}
          </small>
        </div>
      )}
    </FormDialog>
  );
}
