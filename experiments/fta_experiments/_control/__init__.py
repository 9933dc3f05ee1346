"""The agents: DQN and DDPG on Gymnasium environments, with the paper's variants and the plots of their runs."""
