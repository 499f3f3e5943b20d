import './styles/index.css';
import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { queryClient } from './api/cache.ts';
import { App } from './shell/app.tsx';
import { applyTheme, savedTheme } from './shell/theme.ts';

applyTheme(savedTheme());
createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
