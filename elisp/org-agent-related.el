;;; org-agent-related.el --- A side window of what is related to the entry at point -*- lexical-binding: t -*-

;;; Commentary:

;; This file has the command `org-agent-related' and the keys of its window.
;;
;; Typing never waits for the window.  An idle timer asks the kernel if the
;; entry or the tree has changed, one question at a time, and an answer that
;; is stale when it comes is dropped.  The timer runs only while the window
;; is on the screen.  Each key that changes a file is a plan of the user's.

;;; Code:

(require 'org-id)
(require 'org-agent-commands)
(require 'org-agent-core)
(require 'org-agent-outline)
(require 'org-agent-position)
(require 'org-agent-related-view)
(require 'org-agent-request)
(require 'org-agent-ui)

(defconst org-agent-related--buffer "*org-agent related*"
  "The name of the buffer.")

(defconst org-agent-related--idle 0.5
  "After how many idle seconds the window follows point.")

(defvar org-agent-related--timer nil
  "The idle timer, while the window is on the screen.")

(defvar org-agent-related--window nil
  "The window whose point is followed.")

(defvar org-agent-related--asking nil
  "Non-nil while a question is on its way to the kernel or back.")

(defvar-local org-agent-related--state nil
  "The value of `org-agent-related--now' for which the buffer was drawn.")

(defvar-local org-agent-related--marker nil
  "A marker in the entry that the buffer is about, or nil.")

;;;; Following point

(defun org-agent-related--point ()
  "Return a marker at point in the followed window, if that is on an Org entry."
  (when (window-live-p org-agent-related--window)
    (with-current-buffer (window-buffer org-agent-related--window)
      (save-excursion
        (goto-char (window-point org-agent-related--window))
        (when-let* ((marker (org-agent-position-marker))
                    ((marker-buffer marker)))
          (prog1 (copy-marker marker)
            (when (derived-mode-p 'org-mode) (set-marker marker nil))))))))

(defun org-agent-related--position (marker)
  "Return the position of the entry at MARKER, or nil if it is to stay in Emacs."
  (org-with-point-at marker
    (and (string-match-p "\\.org\\(?:_archive\\)?\\'" (or (buffer-file-name (buffer-base-buffer)) ""))
         (not (org-agent-outline-secret-p (org-agent-outline-here)))
         (org-agent-position))))

(defun org-agent-related--now ()
  "Return all that the window depends on, or nil if no entry is followed.
That is the entry's position, and how often its buffer and the tree changed."
  (when-let* ((marker (org-agent-related--point)))
    (prog1 (list (org-agent-related--position marker) (marker-buffer marker)
                 (buffer-chars-modified-tick (marker-buffer marker)) org-agent-feed-tree-changes)
      (set-marker marker nil))))

(defun org-agent-related--show (answer &optional state)
  "Show ANSWER, which is the kernel's or a sentence, as drawn for STATE."
  (when-let* ((window (get-buffer-window org-agent-related--buffer t)))
    (with-current-buffer org-agent-related--buffer
      (let ((inhibit-read-only t)
            (line (and (equal (plist-get (car state) :heading)
                              (plist-get (car org-agent-related--state) :heading))
                       (eq (cadr state) (cadr org-agent-related--state))
                       (line-number-at-pos (window-point window)))))
        (when org-agent-related--marker (set-marker org-agent-related--marker nil))
        (setq org-agent-related--state state
              org-agent-related--marker (and (consp answer) (org-agent-related--point)))
        (erase-buffer)
        (if (stringp answer)
            (insert (propertize answer 'face 'shadow) "\n")
          (org-agent-related-view-draw answer (window-body-width window)))
        (goto-char (point-min))
        (when line (forward-line (1- line)))
        (when-let* ((button (or (next-button (point) t) (previous-button (point)))))
          (goto-char button))
        (set-window-point window (point))))))

(defun org-agent-related--ask ()
  "Ask the kernel about the followed entry, unless the window is up to date."
  (let* ((buffer (get-buffer org-agent-related--buffer))
         (state (and buffer (org-agent-related--now)))
         (show (lambda (answer &optional failed)
                 (setq org-agent-related--asking nil)
                 (if (equal state (org-agent-related--now))
                     (org-agent-related--show
                      (or answer "This is encrypted, or not among the files that org-agent reads.")
                      (and (not failed) state))
                   (org-agent-related--follow-if-idle)))))
    (cond ((or (not state) (equal state (buffer-local-value 'org-agent-related--state buffer))))
          ((not (car state)) (funcall show nil))
          (t (setq org-agent-related--asking t)
             (org-agent-link-call 'related (list :entry (car state)) show
                                  (lambda (failure) (funcall show (format "No answer: %s" failure) t)))))))

(defun org-agent-related--follow ()
  "Start to bring the window up to date with point, and return at once."
  (org-agent-guard "Following point"
    (when (with-current-buffer (window-buffer) (derived-mode-p 'org-mode 'org-agenda-mode))
      (setq org-agent-related--window (selected-window)))
    (cond ((not (get-buffer-window org-agent-related--buffer t)) (org-agent-related--stop))
          ((or org-agent-related--asking org-agent-applying))
          ((not (eq org-agent-link-state 'ready)) (org-agent-related--show "The kernel is not ready."))
          (t (setq org-agent-related--asking t)
             (org-agent-feed-flush (lambda ()
                                     (setq org-agent-related--asking nil)
                                     (org-agent-related--ask)))))))

(defun org-agent-related--follow-if-idle ()
  "Follow point now if the idle timer has had its turn, and will not come again."
  (when (and org-agent-related--timer
             (>= (float-time (or (current-idle-time) 0)) org-agent-related--idle))
    (org-agent-related--follow)))

(defun org-agent-related--start ()
  "Follow point from now on."
  (unless org-agent-related--timer
    (setq org-agent-related--timer (run-with-idle-timer org-agent-related--idle t #'org-agent-related--follow))
    (add-hook 'org-agent-feed-outside-hook #'org-agent-related--follow-if-idle)
    (add-hook 'org-agent-link-state-hook #'org-agent-related--follow-if-idle)))

(defun org-agent-related--stop ()
  "Stop following point."
  (when org-agent-related--timer (cancel-timer org-agent-related--timer))
  (setq org-agent-related--timer nil org-agent-related--window nil)
  (remove-hook 'org-agent-feed-outside-hook #'org-agent-related--follow-if-idle)
  (remove-hook 'org-agent-link-state-hook #'org-agent-related--follow-if-idle))

;;;; The window

(defun org-agent-related--refresh (&rest _)
  "Ask the kernel again, though nothing may have changed."
  (with-current-buffer org-agent-related--buffer
    (when org-agent-related--state (setf (nth 3 org-agent-related--state) nil)))
  (org-agent-related--follow))

(define-derived-mode org-agent-related-mode special-mode "Related"
  "See what is related to the entry at point in another window.

\\{org-agent-related-mode-map}"
  :interactive nil
  (setq-local revert-buffer-function #'org-agent-related--refresh
              truncate-partial-width-windows nil)
  (setq word-wrap t)
  (buffer-disable-undo)
  ;; A narrow window has room for three keys at each end.
  (org-agent-ui-offer-keys "RET" "visit" "u" "undo" "q" "close")
  (setq mode-line-format header-line-format)
  (org-agent-ui-offer-keys "l" "link" "i" "insert" "x" "to note")
  (add-hook 'kill-buffer-hook #'org-agent-related--stop nil t)
  ;; This runs only while the buffer is shown, as when a window configuration is restored.
  (add-hook 'window-configuration-change-hook #'org-agent-related--start nil t))

(defun org-agent-related--close ()
  "Close the window, and stop following point."
  (when-let* ((buffer (get-buffer org-agent-related--buffer)))
    (delete-windows-on buffer)
    (kill-buffer buffer)))

(org-agent-register-setup #'ignore #'org-agent-related--close)

;;;###autoload
(defun org-agent-related ()
  "Open a side window of what is related to the entry at point, or close it.
It follows point when Emacs is idle, and lists the links to and from the
entry, the entries that are like it, and where it is named with no link."
  (interactive)
  (if (get-buffer-window org-agent-related--buffer)
      (org-agent-related--close)
    (org-agent-link-require-kernel)
    (with-current-buffer (get-buffer-create org-agent-related--buffer)
      (org-agent-related-mode))
    (display-buffer org-agent-related--buffer
                    `(display-buffer-in-side-window
                      (side . right) (window-width . ,(min 56 (max 30 (/ (frame-width) 3))))
                      (window-parameters (no-delete-other-windows . t))))
    (org-agent-related--show (if (org-agent-position-marker) "Looking…" "Put point in an Org entry."))
    (org-agent-related--start)
    (org-agent-related--follow)))

(defun org-agent-related-visit ()
  "Go to the entry of this line, or to its link or mention, in the followed window."
  (interactive nil org-agent-related-mode)
  (let ((item (car (org-agent-related-view-item)))
        (followed (window-live-p org-agent-related--window)))
    (when followed (select-window org-agent-related--window))
    (org-agent-position-visit item (not followed))
    (when (plist-get item :heading) (org-agent-ui-reveal 'entry))
    (when-let* ((below (plist-get item :below)))
      (forward-line below)
      (org-agent-ui-reveal 'context 'link-search))))

;;;; Changing the files

(defun org-agent-related--here ()
  "Return a marker in the entry that the window is about: at point, if it is there."
  (let ((marker org-agent-related--marker)
        (point (org-agent-related--point)))
    (unless (and marker (marker-buffer marker)) (user-error "The window is about no entry"))
    (if (and point (equal (org-agent-position point) (org-agent-position marker))) point marker)))

(defun org-agent-related--apply (method arguments &optional news)
  "Call METHOD with ARGUMENTS, and return its result if the plan is applied.
NEWS then tells the user, in place of the plan's summary."
  (let ((result (org-agent-request-now method arguments)))
    (unless (equal (plist-get result :status) "applied")
      (user-error "Not done: %s" (string-join (plist-get result :reasons) "; ")))
    (if-let* ((unsaved (plist-get result :unsaved)))
        (message "%s.  Not saved yet: %s" (or news "Done") (org-agent-ui-some unsaved))
      (when news (message "%s" news)))
    (org-agent-related--follow)
    result))

(defun org-agent-related--link (from to &optional offset)
  "Link the entry at the position FROM to that at TO, and return the link.
It goes at OFFSET in the entry's text, or else replaces the first mention."
  (let ((result (org-agent-related--apply
                 'link (list :from from :to to :offset offset
                             :ids (pcase org-id-link-to-org-use-id
                                    ('nil "never")
                                    ('use-existing "existing")
                                    ('create-if-interactive-and-no-custom-id "unless-custom")
                                    (_ "always")))
                 (format (if offset "Inserted a link in %s" "Linked the mention in %s")
                         (file-name-nondirectory (plist-get from :file))))))
    ;; Org finds an ID outside the agenda files only if it has been told where it is.
    (when (and org-id-track-globally (plist-get result :entry_id))
      (org-id-add-location (plist-get result :entry_id) (org-agent-path (plist-get to :file))))
    (plist-get result :link)))

(defun org-agent-related--bare (entry)
  "Return just the position of ENTRY, which the kernel has given."
  (list :file (plist-get entry :file) :line (plist-get entry :line) :heading (plist-get entry :heading)))

(defun org-agent-related-link ()
  "Make a link of the mention on this line."
  (interactive nil org-agent-related-mode)
  (pcase-let ((`(,item . ,group) (org-agent-related-view-item)))
    (unless (equal (plist-get group :kind) "mentions")
      (user-error "%s" (substitute-command-keys
                        "This is no mention; \\[org-agent-related-insert] inserts a link to it")))
    (org-agent-related--link (org-agent-related--bare item) (org-agent-related--bare (plist-get group :about)))))

(defun org-agent-related-insert ()
  "Insert a link to the entry of this line, where point is in the followed window.
If that is not in running text, put it at the end of that entry's own text."
  (interactive nil org-agent-related-mode)
  (let* ((item (car (org-agent-related-view-item)))
         (marker (org-agent-related--here))
         (offset (org-with-point-at marker
                   (end-of-line)
                   (- marker (or (re-search-backward "^\\*+ " nil t) (point-min)))))
         (link (org-agent-related--link (org-agent-position marker) (org-agent-related--bare item) offset))
         (window org-agent-related--window))
    (when (and (window-live-p window) (eq (window-buffer window) (marker-buffer marker)))
      (with-selected-window window (search-forward link (line-end-position) t)))))

(defun org-agent-related--folder (file)
  "Return the folder for a note that is made from an entry in FILE.
That is org-roam's or Denote's, the one with FILE first, or else FILE's own."
  (let ((folders (seq-filter (lambda (folder) (and (stringp folder) (not (file-remote-p folder))
                                                   (file-directory-p folder)))
                             (flatten-list (list (bound-and-true-p org-roam-directory)
                                                 (bound-and-true-p denote-directory))))))
    (or (seq-find (apply-partially #'file-in-directory-p file) folders)
        (car folders)
        (file-name-directory file))))

(defun org-agent-related-extract (&optional choose)
  "Turn the subtree that the window is about into a note, and leave a link to it.
With the prefix argument CHOOSE, ask for the note's folder."
  (interactive "P" org-agent-related-mode)
  (let* ((position (org-agent-position (org-agent-related--here)))
         (folder (org-agent-related--folder (org-agent-path (plist-get position :file)))))
    (unless (plist-get position :heading) (user-error "This is a whole file already; put point in a subtree"))
    (when choose (setq folder (read-directory-name "Folder of the note: " folder)))
    (org-agent-related--apply
     'perform (list :why "You made a note of a subtree"
                    :edits (list (list :op "extract" :target position
                                       :file (org-agent-folder-name (file-name-as-directory folder))))))))

(provide 'org-agent-related)
;;; org-agent-related.el ends here
