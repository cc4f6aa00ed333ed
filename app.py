import streamlit as st

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    pages = [
        st.Page("pages/explore.py", title="Explore", icon=":material/search:", default=True),
        st.Page("pages/hypotheses.py", title="Hypotheses", icon=":material/science:"),
    ]
    st.session_state.routed = True
    st.navigation(pages, position="top").run()
