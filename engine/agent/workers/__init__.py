"""Workers: child conversations that run beside their parent. None of this loads until one is asked for."""
