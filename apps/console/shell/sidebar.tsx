import { useMutation } from '@tanstack/react-query';
import { LogOut, Menu as MenuIcon, Monitor, Moon, Sun, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link, useLocation } from 'wouter';
import { explain } from '#api/error';
import type { TokenView } from '#api/tokens';
import { whyNotAllowed, signOut } from '#console/api/caller.ts';
import logo from '#console/logo.svg';
import { Button, Segmented, toast } from '#console/ui/index.ts';
import { type NavEntry, NAVIGATION, PAGES } from './pages.ts';
import { applyTheme, savedTheme, THEMES } from './theme.ts';

const THEME_ICONS = { system: Monitor, light: Sun, dark: Moon };

function ThemePicker(): ReactNode {
  const [theme, setTheme] = useState(savedTheme);
  const options = THEMES.map((value) => {
    const Icon = THEME_ICONS[value];
    return { value, label: <Icon role="img" aria-label={`Use the ${value} theme`} /> };
  });
  return (
    <Segmented
      label="Theme"
      value={theme}
      options={options}
      onChange={(chosen) => {
        applyTheme(chosen);
        setTheme(chosen);
      }}
    />
  );
}

function Account({ caller }: { caller: TokenView }): ReactNode {
  const leave = useMutation({
    mutationFn: signOut,
    // Reloads the page, so that nothing that the token could see stays in memory.
    onSuccess: () => location.assign('/'),
    onError: (error) => toast(`You are still signed in. ${explain(error)}`, 'danger'),
  });
  const reach = [caller.scopes.join(', '), caller.selector].filter(Boolean).join(' · ');
  return (
    <div className="account">
      <div>
        <strong className="truncate">{caller.name}</strong>
        <small className="truncate" title={reach}>
          {reach}
        </small>
      </div>
      <Button variant="ghost" icon={LogOut} aria-label="Sign out" onClick={() => leave.mutate()} />
    </div>
  );
}

function Entry({ href, label, icon: Icon, covers = [], badge: Badge }: NavEntry): ReactNode {
  const [path] = useLocation();
  const isCurrent = [href, ...covers].some((it) => path === it || path.startsWith(`${it}/`));
  return (
    <Link href={href} aria-current={isCurrent ? 'page' : undefined}>
      <Icon />
      {label}
      {Badge && <Badge />}
    </Link>
  );
}

export function Sidebar({ caller }: { caller: TokenView }): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  const mayOpen = ({ href }: NavEntry): boolean =>
    PAGES.some(({ path, needs }) => path === href && !whyNotAllowed(caller, needs));
  return (
    <header className="sidebar" data-open={isOpen || undefined}>
      <div className="brand">
        <img src={logo} alt="" width={22} height={22} />
        Drover
        <Button
          variant="ghost"
          icon={isOpen ? X : MenuIcon}
          aria-label="Navigation"
          aria-expanded={isOpen}
          onClick={() => setIsOpen(!isOpen)}
        />
      </div>
      <nav aria-label="Pages" onClick={() => setIsOpen(false)}>
        {Object.entries(NAVIGATION)
          .filter(([, entries]) => entries.some(mayOpen))
          .map(([group, entries]) => (
            <div key={group} role="group" aria-label={group}>
              <small aria-hidden>{group}</small>
              {entries.filter(mayOpen).map((entry) => (
                <Entry key={entry.href} {...entry} />
              ))}
            </div>
          ))}
      </nav>
      <div className="sidebar-foot">
        <div className="row">
          <ThemePicker />
          <a href="/docs">API reference</a>
        </div>
        <Account caller={caller} />
      </div>
    </header>
  );
}
